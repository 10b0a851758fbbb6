"""The update step, and what runs it over many models and devices."""
