# Four classes from 20 Newsgroups, with macro-averaged F-measure
name: newsgroups-four
title: Four classes of 20 Newsgroups
dataset:
  kind: newsgroups
  classes: [comp, rec, sci, talk]
  domains:                    # one group of each class
    first: [comp.os.ms-windows.misc, rec.autos, sci.crypt, talk.politics.guns]
    second: [comp.sys.ibm.pc.hardware, rec.motorcycles, sci.electronics, talk.politics.mideast]
    third: [comp.sys.mac.hardware, rec.sport.baseball, sci.med, talk.politics.misc]
    fourth: [comp.windows.x, rec.sport.hockey, sci.space, talk.religion.misc]
features: [tfidf]
algorithms: [PA, PAIO, HomOTLMS, StackOTL]
metrics: [mistakes, f_measure]
replicates: 20
seed: 0
