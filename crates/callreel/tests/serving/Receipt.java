package com.acme;

/** It is loaded late. */
class Receipt {
    int print(int copies) {
        return copies + 1; // PRINT
    }
}
