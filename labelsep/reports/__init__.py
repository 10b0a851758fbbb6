"""Results as text, files, figures and pages. Nothing is computed here."""
