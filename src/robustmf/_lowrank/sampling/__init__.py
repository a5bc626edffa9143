"""What the models that are fitted by sampling share."""
