# CodeBook transfer from EachMovie to MovieLens: Table 1 of Li, Yang and Xue (IJCAI 2009). See docs/ratings.md.
name: codebook-movielens
title: CodeBook transfer from EachMovie to MovieLens
dataset: {kind: movielens}
training_users: [100, 200, 300]
test_users: 200
given: [5, 10, 15]            # ratings that each test user reveals
algorithms:
  - PCC
  - CBS
  - WLR
  - CBT
  - {name: CBT, shuffle_codebook: true, label: CBT (shuffled)}   # control: the codebook without its patterns
  - Biases                                                       # control: user and item biases, no source
replicates: 10
seed: 0
