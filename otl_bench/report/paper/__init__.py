"""All that is particular to Wu et al. (TKDE 2017): table numbers, published values and the comparison with them."""
