"""What is kept on disk: run directories, their checkpoints, and the settings inside exports."""
