name: napari-kde
