"""What the public functions return, and loading a saved model."""
