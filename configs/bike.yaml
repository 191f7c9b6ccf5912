# Bike demand in time order: London learns from Washington
# AdaptiveRandomForest, Melanie and MARLINE need the extra "peers".
name: bike
title: Bike demand from Washington to London
dataset: {kind: bike}
features: [tabular]           # fitted on the sources alone
algorithms:                   # `tune` chooses on each task's sources alone
  - Majority
  - NoChange
  - {name: KNN, tune: {n_neighbors: [1, 5, 15]}}
  - AdaptiveRandomForest
  - {name: GradientBoosting, max_refit_interval: 1000, num_leaves: 4}   # the best of four settings over the 15 tasks
  - {name: ExtraTrees, max_refit_interval: 1000}
  - {name: PA, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: PAIO, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: HomOTLMS, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: CDOL, tune: {C: [0.01, 0.1, 1, 5], kernel: [gaussian, linear]}}
  - {name: HomOTL-ODDM, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: TrAdaBoost, tune: {num_leaves: [4, 32]}}
  - {name: Melanie, shuffle: false, tune: {threshold: [0.5, 0.7]}}
  - {name: MARLINE, shuffle: false, tune: {threshold: [0.4, 0.6]}}
  - StackOTL
metrics: [mistakes, balanced_accuracy, roc_auc, log_loss]
order: file                   # one pass in time order
seed: 0
