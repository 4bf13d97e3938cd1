"""Faster R-CNN (Ren et al. 2015), and its workpiece variant with 12 anchors (Zhou and Guo)."""
