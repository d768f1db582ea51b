# The GPU plugin: whole programs through it, and through libgomp's own plugin, on the stand-in driver.
