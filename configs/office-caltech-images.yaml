# Office-Caltech as images, through a pretrained model: ten kinds of object in four domains
# The encoder needs the extra "encoders".
name: office-caltech-images
title: Office-Caltech, as embeddings of its images
dataset: {kind: office-caltech-images}
algorithms:
  - PA
  - PAIO
  - HomOTLMS
  - {name: KNN, label: KNN from sources, pretrain: true}
  - HomOTL-ODDM
  - StackOTL
replicates: 20
seed: 0
