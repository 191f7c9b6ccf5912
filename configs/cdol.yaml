# CDOL on the three drifting streams of its paper, in the authors' 20 orders
# Melanie and MARLINE need the extra "peers".
name: cdol
title: Concept drift without sources
dataset: {kind: cdol}
algorithms:                   # the paper's settings, and the others' defaults: no source is there to tune on
  - {name: PA, kernel: gaussian, sigma: 8}
  - CDOL
  - TrAdaBoost
  - Melanie
  - MARLINE
  - StackOTL
metrics: [mistakes]
replicates: 20
seed: 0
