"""The GitHub Action: from the runner's environment to a run, and back."""
