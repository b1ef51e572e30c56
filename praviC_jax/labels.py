"""The reserved label."""

#: Idle video, and the negative answer of a one-class model. It has no logit and never becomes an event.
BACKGROUND = "background"
#: Its index, in labels and in outputs.
NO_LABEL = -1
