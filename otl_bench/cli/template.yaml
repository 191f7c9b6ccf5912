# A study of your own. Replace the three synthetic files with yours; paths are relative to this file.
name: my-study
dataset:
  kind: files                 # CSV, TSV, Excel, Parquet, ARFF, JSON Lines, SVMlight, .npz or .mat
  domains:                    # each is the target in turn, with the others as its sources
    north: example-data/north.csv
    south: example-data/south.csv
    west: example-data/west.csv
  label: outcome              # tables only; the other columns are the features, except identifiers
  positive: "yes"
  # label_type: numeric       # to predict a number; remove `positive` then
  # types: {plan: categorical}   # numeric, categorical, datetime or text; inferred where not given
  # ignore: [x12]
  # time: signed_up           # sorts each domain, and keeps that order
  # start: 2024-05-01         # with `time`: the targets start here, and the sources end here
# tasks: [{target: north, sources: [south]}]
# features: [tabular, unit]   # `otl-bench list` shows the steps and the algorithms
algorithms:
  - PA
  - PAIO
  - {name: HomOTLMS, C: 1}
  - StackOTL
  # - {name: Mine, class: my_module:Mine}
replicates: 20                # random permutations of each target; remove this line with `time`
seed: 0
# label_batch: 1w             # labels arrive together, after a number of rows or, with `time`, a duration
# costs: {"yes": 5}           # of a mistake on a row of that class; the default is 1
