# CDOL on the three drifting streams of its paper, in the authors' 20 orders
name: cdol
title: Concept drift without sources
dataset: {kind: cdol}
algorithms:                   # the paper's settings
  - {name: PA, kernel: gaussian, sigma: 8}
  - CDOL
  - StackOTL
metrics: [mistakes]
replicates: 20
seed: 0
