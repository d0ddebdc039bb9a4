# A recurrent model for your own raw text on a CPU. Set data.train.
# It has the default of every setting, as docs/settings.md lists them.
