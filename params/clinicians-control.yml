dataset: clinicians-control
