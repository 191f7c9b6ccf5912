# Every learner on the same pretrained embeddings and words, from the raw text of 20 Newsgroups
# The encoder needs the extra "encoders"; river and Vowpal Wabbit need the extra "peers".
name: newsgroups-text
title: StackOTL and its rivals on the raw text of 20 Newsgroups
dataset: {kind: newsgroups-text}
features: [embed]
algorithms:                   # each rival's best grid point on these eight tasks, with seeds that no table uses
  - {name: PA, C: 0.5}
  - {name: PAIO, C: 0.5}
  - {name: HomOTLMS, C: 0.5}
  - {name: NaiveBayes, label: Naive Bayes, smoothing: 0.01, class_prior: false}
  - {name: NaiveBayes, label: Naive Bayes from sources, pretrain: true, smoothing: 0.03, source_weight: 0.05, class_prior: false}
  - {name: AROW, label: AROW, r: 0.03}
  - {name: AROW, label: AROW from sources, pretrain: true, r: 1}
  - {name: RiverLogistic, label: river logistic, learning_rate: 0.25}
  - {name: RiverLogistic, label: river logistic from sources, pretrain: true, learning_rate: 0.25}
  - {name: VowpalWabbit, label: Vowpal Wabbit, learning_rate: 0.5, normalized: false}
  - {name: VowpalWabbit, label: Vowpal Wabbit from sources, pretrain: true, learning_rate: 1, normalized: false}
  - StackOTL
replicates: 20
seed: 0
