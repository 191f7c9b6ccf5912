# Bike rentals in time order: autumn learns from the other seasons
# AdaptiveRandomForest needs the extra "peers".
name: seoul-bike
title: Bike rentals in Seoul
dataset: {kind: seoul-bike}
features: [tabular]           # fitted on the sources alone
algorithms:                   # `tune` chooses on each task's sources alone
  - Mean
  - NoChange
  - {name: KNN, tune: {n_neighbors: [5, 15]}}
  - AdaptiveRandomForest
  - {name: GradientBoosting, max_refit_interval: 1000}
  - {name: ExtraTrees, max_refit_interval: 1000}
  - {name: RLS, tune: {alpha: [10, 100], process_noise: [0, 0.0001, 0.01]}}
  - {name: SourceOnly, tune: {C: [0.003, 0.01, 0.03, 0.1]}}
  - {name: PA, tune: {C: [0.003, 0.01, 0.03, 0.1]}}
  - {name: PAIO, tune: {C: [0.003, 0.01, 0.03, 0.1]}}
  - {name: HomOTLMS, tune: {C: [0.003, 0.01, 0.03, 0.1]}}
  - StackOTL
metrics: [relative_rmse, rmse, mae, coverage, interval_width]
order: file                   # one pass in time order
seed: 0
