"""UCI, as a thin text layer over the engine."""
