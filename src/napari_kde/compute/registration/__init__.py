"""Registration: the transform under which two images have the most mutual information."""
