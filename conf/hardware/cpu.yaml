# This machine's processor, whatever it is.
name: cpu
vendor: cpu
provider: cpu
