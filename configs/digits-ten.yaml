# All ten digits, under four distortions; no download
name: digits-ten
title: Ten digits
dataset: {kind: digits, classes: ten}
algorithms: [PA, PAIO, HomOTLMS, StackOTL]
metrics: [mistakes, f_measure]
replicates: 20
seed: 0
