# Other groups of 20 Newsgroups, which played no part in choosing any default
name: newsgroups-other
title: Other groups of 20 Newsgroups
dataset:
  kind: newsgroups
  classes: [talk, rec]
  domains:
    autos_versus_guns: [talk.politics.guns, rec.autos]
    motorcycles_versus_mideast: [talk.politics.mideast, rec.motorcycles]
    baseball_versus_politics: [talk.politics.misc, rec.sport.baseball]
    hockey_versus_religion: [talk.religion.misc, rec.sport.hockey]
features: [tfidf]
algorithms: [PA, PAIO, HomOTLMS, StackOTL]
replicates: 20
seed: 0
