"""Where the camera looks, and when the scene changes."""
