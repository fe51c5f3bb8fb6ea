"""Commands, run folders, checkpoints and reports. It knows no task: a config names the function to run."""
