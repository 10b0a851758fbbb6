"""Training on a user's own labels and features: what `fit`, `advise` and `budget` share. See docs/advise.md."""
