"""The default detector: a cut backbone, the fusion neck and a head without anchors."""
