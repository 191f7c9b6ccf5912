# A demo with no download: odd against even digits, under four distortions
name: digits
title: Odd against even digits
dataset: {kind: digits}       # each domain is the target in turn, with the others as its sources
features: []                  # raw pixels
algorithms: [PA, SourceOnly, PAIO, HomOTL-I, HomOTL-II, HomOTLMS, StackOTL]
replicates: 20
seed: 0
