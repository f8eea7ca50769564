name: adels_oamrls
