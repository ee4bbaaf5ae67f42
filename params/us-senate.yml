dataset: us-senate
