"""Pretrained networks that turn images and texts into vectors, and TF-IDF. See docs/embed.md and docs/text.md."""
