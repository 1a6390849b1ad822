# In a checkout, `gpufleet.components` is the folder components/, which a type checker cannot know.
from components import *  # noqa: F403
