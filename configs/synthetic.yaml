# How the gain from transfer depends on the sources' similarity, on a hyperplane that turns halfway (no download)
name: synthetic
title: A rotating hyperplane
dataset:
  kind: synthetic
  generator: hyperplane
  dimensions: 30
  rows: 1000
  drift: abrupt
  noise: 0.05
  similarity: 0.8
algorithms: [PA, PAIO, HomOTLMS, {name: CDOL, kernel: linear}, StackOTL]
sweep: {parameter: similarity, values: [-1, -0.5, 0, 0.25, 0.5, 0.75, 0.9, 1], gain: true}
replicates: 20
seed: 0
