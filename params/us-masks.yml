dataset: us-masks
