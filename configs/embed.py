"""Turns a folder of images, or a table of texts, into a pretrained encoder's features.

    labelsep embed --images FOLDER
    labelsep embed --features FILE

It needs the extra `embed`, and downloads the weights once. --images cifar10 takes the public set.
images.ids says what your labels call an image: its path within the folder, its file name, or its stem (the name without
its extension). --model names another ViT on Hugging Face's hub, or a folder with one. For texts, features.encoder
names the model, and the default reads English.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    return defaults("embed")
