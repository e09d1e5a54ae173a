"""Small random models of common architectures, and what measures a pass of them."""

from . import diffusion, text, vision
from .architecture import Architecture, Pass, distance

ARCHITECTURES = text.ARCHITECTURES | vision.ARCHITECTURES | diffusion.ARCHITECTURES

__all__ = ["ARCHITECTURES", "Architecture", "Pass", "distance"]
