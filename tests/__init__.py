import gc

# By default, collecting garbage takes a fifth of the imports' time and a tenth of the tests'.
gc.set_threshold(50_000, 10, 100)
