from models.move_text import find_model_directory, find_model_file

__all__ = ["find_model_directory", "find_model_file"]
