"""SSD300 (Liu et al. 2016), and FPEF-SSD (Li et al. 2019), which adds the fusion neck to it."""
