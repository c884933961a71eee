from models.training import TrainingOptions

__all__ = ["TrainingOptions"]
