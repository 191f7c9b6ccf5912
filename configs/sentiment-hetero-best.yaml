# StackOTL beside the heterogeneous learners, on Amazon reviews with Table 12's widths
name: sentiment-hetero-best
title: StackOTL with heterogeneous sources on Amazon reviews
dataset: {kind: sentiment}   # shuffled columns
columns:                      # as a source, a domain keeps its first columns (Table 12)
  books: 100000
  DVDs: 200000
  electronics: 300000
  kitchen: 400000
features: [tfidf]             # a column's idf counts only the sources that cover it
algorithms:
  - {name: HetOTLMS, label: "HetOTLMS, the paper's setting", features: [], kernel: gaussian, sigma: 4}
  - PAIO
  - HetOTL
  - HetOTLMS
  - {name: StackOTL, label: "StackOTL, no sources", pretrain: false}
  - StackOTL
replicates: 20
seed: 0
