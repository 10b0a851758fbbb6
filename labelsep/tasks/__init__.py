"""The work itself: arrays and settings in, plain results out."""
