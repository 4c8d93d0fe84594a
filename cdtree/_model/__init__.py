"""`Model`, the front door to predicting, explaining, drawing, saving and exporting."""
