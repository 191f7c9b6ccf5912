# StackOTL beside the heterogeneous learners, on 20 Newsgroups with Table 12's widths
name: newsgroups-hetero-best
title: StackOTL with heterogeneous sources on 20 Newsgroups
dataset: {kind: newsgroups}   # shuffled columns
columns:                      # as a source, a domain keeps its first columns (Table 12)
  os_versus_crypt: 10000
  ibm_versus_electronics: 15000
  mac_versus_med: 20000
  x_versus_space: 25000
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
