# Office-Caltech: ten kinds of object in four image domains; copy this file next to the four .mat files
# otl-bench does not download them: see docs/data.md.
name: office-caltech
title: Office-Caltech
dataset:
  kind: files
  domains: {amazon: amazon.mat, caltech: Caltech10.mat, dslr: dslr.mat, webcam: webcam.mat}
algorithms:
  - PA
  - PAIO
  - HomOTLMS
  - StackOTL
  - {name: PAIO, features: [standardize, unit]}
  - {name: HomOTLMS, features: [standardize, unit]}
  - {name: StackOTL, features: [standardize, unit]}
metrics: [mistakes, f_measure]
replicates: 20
seed: 0
