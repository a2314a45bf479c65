"""What is kept on disk: results folders, finished tasks and model files."""
