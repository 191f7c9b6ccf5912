# Classic transfer methods beside the online ones, on 20 Newsgroups
name: newsgroups-classic
title: Classic transfer methods on 20 Newsgroups
dataset: {kind: newsgroups}
features: [tfidf]             # for all; the idf comes from the sources alone
algorithms:
  - PA
  - SourceOnly
  - PAIO
  - HomOTLMS
  - StackOTL
  # Each method gets the first 200 rows of the stream, without labels. Until then its learner predicts unadapted.
  - {name: SourceOnly, adapt: classifier}
  - {name: SourceOnly, adapt: kliep}
  - {name: SourceOnly, adapt: ulsif}
  - {name: SourceOnly, adapt: pca}
  - {name: SourceOnly, adapt: {name: tca, basis: 1000}}
  - Bottleneck
  - {name: PAIO, adapt: classifier}
  - {name: PAIO, adapt: tca}
  - PriorLogistic
  - JointLogistic
replicates: 5                 # each has its own warm-up rows, and so its own fit
seed: 0
