dataset: swiss-communes
