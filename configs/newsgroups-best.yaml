# Every learner on the same tf-idf features, beside the paper's setting, on 20 Newsgroups
# river and Vowpal Wabbit need the extra "peers".
name: newsgroups-best
title: StackOTL and its rivals on 20 Newsgroups
dataset: {kind: newsgroups}
features: [tfidf]             # the idf comes from the sources alone
algorithms:                   # settings from: python -m benchmarks.tune rivals
  - {name: HomOTLMS, label: "HomOTLMS, the paper's setting", features: [], C: 5}
  - {name: PA, C: 2}
  - {name: PAIO, C: 2}
  - {name: HomOTLMS, C: 2}
  - {name: NaiveBayes, label: Naive Bayes, smoothing: 0.03, class_prior: false}
  - {name: NaiveBayes, label: Naive Bayes from sources, pretrain: true, smoothing: 0.1, source_weight: 0.05, class_prior: false}
  - {name: AROW, label: AROW, r: 0.03}
  - {name: AROW, label: AROW from sources, pretrain: true, r: 0.3}
  - {name: RiverLogistic, label: river logistic, learning_rate: 1}
  - {name: RiverLogistic, label: river logistic from sources, pretrain: true, learning_rate: 0.5}
  - {name: VowpalWabbit, label: Vowpal Wabbit, learning_rate: 4, normalized: false}
  - {name: VowpalWabbit, label: Vowpal Wabbit from sources, pretrain: true, learning_rate: 2, normalized: false}
  - StackOTL
replicates: 20
seed: 0
