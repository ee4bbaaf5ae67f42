dataset: clinicians
