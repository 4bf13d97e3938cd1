"""VOC and COCO metrics, and confidence intervals."""
