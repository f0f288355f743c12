# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Written by tools/fit_polynomials.py. Each error is the fit's share of the final relative error.

from cython cimport floating

from cyact._math.arithmetic cimport affine, horner
from cyact._math.primitives cimport mul_add


cdef inline floating exp_series(floating x) noexcept nogil:
    # (e^x − 1 − x) / x²
    cdef floating p, odd
    if floating is float:  # On [-0.3467, 0.3467], within 0.03 eps.
        p = affine(x, 0.0013745041, 0.008368951)
        p = horner(p, x, 0.041669652)
        p = horner(p, x, 0.16666518)
        p = horner(p, x, 0.49999988)
    else:  # On [-0.3467, 0.3467], within 0.02 eps.
        p = affine(x * x, 2.763142168600706e-07, 2.480148945087971e-05)
        p = horner(p, x * x, 0.0013888888947630991)
        p = horner(p, x * x, 0.04166666666651219)
        p = horner(p, x * x, 0.5000000000000013)
        odd = affine(x * x, 2.5028729317919366e-08, 2.7557494819678554e-06)
        odd = horner(odd, x * x, 0.00019841269610495547)
        odd = horner(odd, x * x, 0.008333333333445587)
        odd = horner(odd, x * x, 0.1666666666666649)
        p = mul_add(odd, x, p)
    return p


cdef inline floating coth_series(floating x) noexcept nogil:
    # (r·coth(r/2) − 2) / r², for x = r²
    cdef floating p
    if floating is float:  # On [0, 0.1202], within 0.02 eps.
        p = affine(x, -0.0027667228, 0.16666625)
    else:  # On [0, 0.1202], within 0.00 eps.
        p = affine(x, 4.13799621257598e-08, -1.653389790795879e-06)
        p = horner(p, x, 6.613756316800844e-05)
        p = horner(p, x, -0.0027777777776995067)
        p = horner(p, x, 0.166666666666666)
    return p


cdef inline floating half_coth_series(floating x) noexcept nogil:
    # (h·coth h − 1) / h², for x = h²
    cdef floating p
    if floating is float:  # On [0, 0.0301], within 0.02 eps.
        p = affine(x, -0.02213374, 0.3333325)
    else:  # On [0, 0.0301], within 0.00 eps.
        p = affine(x, 2.118634668331106e-05, -0.00021163388184688623)
        p = horner(p, x, 0.002116402021167157)
        p = horner(p, x, -0.022222222221594874)
        p = horner(p, x, 0.333333333333332)
    return p


cdef inline floating atanh_series(floating x) noexcept nogil:
    # (2·atanh(w/2) − w) / w³, for x = w²
    cdef floating p, odd
    if floating is float:  # On [0, 0.4445], within 0.04 eps.
        p = affine(x, 0.00054731854, 0.002187448)
        p = horner(p, x, 0.012506783)
        p = horner(p, x, 0.083333015)
    else:  # On [0, 0.4445], within 0.23 eps.
        p = affine(x * x, 3.3848213818250624e-07, 4.146438600575806e-06)
        p = horner(p, x * x, 8.878330199790767e-05)
        p = horner(p, x * x, 0.0022321428956431077)
        odd = affine(x * x, 7.552688187598428e-07, 1.8755136451322e-05)
        odd = horner(odd, x * x, 0.00043402720010197326)
        p = mul_add(odd, x, p)
        p = horner(p, x, 0.012499999998741695)
        p = horner(p, x, 0.08333333333334755)
    return p


cdef inline floating wide_coth_series(floating x) noexcept nogil:
    # half_coth_series, for |h| up to 1
    cdef floating p, odd
    if floating is float:  # On [0, 1], within 0.01 eps.
        p = affine(x, 1.5950985e-05, -0.000205905)
        p = horner(p, x, 0.002113531)
        p = horner(p, x, -0.022221575)
        p = horner(p, x, 0.33333328)
    else:  # On [0, 1], within 0.03 eps.
        p = affine(x * x, 2.0502728206069396e-09, 2.190566551758149e-07)
        p = horner(p, x * x, 2.1377764080268995e-05)
        p = horner(p, x * x, 0.0021164021155327746)
        odd = affine(x * x, -1.3365094025985685e-10, -2.196121529005296e-08)
        odd = horner(odd, x * x, -2.164299135424768e-06)
        odd = horner(odd, x * x, -0.00021164020436983329)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.022222222222170514)
        p = horner(p, x, 0.33333333333333226)
    return p


cdef inline floating tanh_series(floating x) noexcept nogil:
    # (a − tanh a) / a³, for x = a²
    cdef floating p, odd
    if floating is float:  # On [0, 1], within 0.25 eps.
        p = affine(x, -0.00015317713, 0.0009630221)
        p = horner(p, x, -0.0032671257)
        p = horner(p, x, 0.008744893)
        p = horner(p, x, -0.021849286)
        p = horner(p, x, 0.053967692)
        p = horner(p, x, -0.13333352)
        p = horner(p, x, 0.33333334)
    else:  # On [0, 1], within 0.25 eps.
        p = affine(x * x, 2.5921986970191864e-07, 4.958071334504689e-06)
        p = horner(p, x * x, 3.834981123345375e-05)
        p = horner(p, x * x, 0.00023894301628554106)
        p = horner(p, x * x, 0.0014558233338296041)
        p = horner(p, x * x, 0.008863235373548965)
        p = horner(p, x * x, 0.053968253967938744)
        odd = affine(x * x, -2.4625973294656395e-08, -1.3649206010867719e-06)
        odd = horner(odd, x * x, -1.4565057729257994e-05)
        odd = horner(odd, x * x, -9.643505186770893e-05)
        odd = horner(odd, x * x, -0.0005899741379332417)
        odd = horner(odd, x * x, -0.003592126429002194)
        odd = horner(odd, x * x, -0.021869488526703267)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.13333333333332867)
        p = horner(p, x, 0.3333333333333333)
    return p


cdef inline floating gelu_series(floating x) noexcept nogil:
    # (log((a/2 + 2)·Φ(−a)) + a²/2) / u, for u = 8a / (a + 4) = x + 4
    cdef floating p, odd
    if floating is float:  # On [-4, 2.23], within 0.33 eps.
        p = affine(x * x, 1.3818049e-09, -1.2701665e-07)
        p = horner(p, x * x, 4.7432623e-06)
        p = horner(p, x * x, 0.00030822607)
        odd = affine(x * x, -8.338733e-09, 1.0619402e-06)
        odd = horner(odd, x * x, -0.00010910074)
        p = mul_add(odd, x, p)
        p = horner(p, x, 0.010559376)
        p = horner(p, x, -0.24345179)
    else:  # On [-4, 3.24], within 0.05 eps.
        p = affine(x * x, 7.264846013698575e-23, -3.0376306422769256e-21)
        p = horner(p, x * x, -4.3178181859141164e-19)
        p = horner(p, x * x, 7.759870007702188e-17)
        p = horner(p, x * x, -7.708862612876733e-15)
        p = horner(p, x * x, 6.120450336040911e-13)
        p = horner(p, x * x, -4.241682686390476e-11)
        p = horner(p, x * x, 2.613786713215259e-09)
        p = horner(p, x * x, -1.3786927954635405e-07)
        p = horner(p, x * x, 4.780274589547043e-06)
        p = horner(p, x * x, 0.00030818286422068855)
        odd = affine(x * x, 2.6862044471694616e-23, -3.652313117500925e-21)
        odd = horner(odd, x * x, 3.0508553982785576e-19)
        odd = horner(odd, x * x, -2.0602447719380832e-17)
        odd = horner(odd, x * x, 1.196210997967147e-15)
        odd = horner(odd, x * x, -5.868254936808021e-14)
        odd = horner(odd, x * x, 2.1415850076052907e-12)
        odd = horner(odd, x * x, -1.49029772749059e-11)
        odd = horner(odd, x * x, -7.52266551342907e-09)
        odd = horner(odd, x * x, 1.0557714577500896e-06)
        odd = horner(odd, x * x, -0.00010908915121495847)
        p = mul_add(odd, x, p)
        p = horner(p, x, 0.010559373093226977)
        p = horner(p, x, -0.24345178135185006)
    return p


cdef inline floating gelu_slope_series(floating x) noexcept nogil:
    # (log(2·gelu'(−a) / (1 − a/0.7518)) + a²/2) / u, for the same u and x
    cdef floating p, odd
    if floating is float:  # On [-4, 2.23], within 0.19 eps.
        p = affine(x, 6.0049876e-09, -1.0353342e-08)
        p = horner(p, x, -4.8343213e-07)
        p = horner(p, x, 5.0231347e-06)
        p = horner(p, x, -3.076218e-06)
        p = horner(p, x, -0.00053818384)
        p = horner(p, x, 0.008765546)
        p = horner(p, x, -0.09097057)
    else:  # On [-4, 3.24], within 0.25 eps.
        p = affine(x * x, 5.187123758016413e-22, -6.975112648923654e-20)
        p = horner(p, x * x, 5.210638097771122e-18)
        p = horner(p, x * x, -4.587462155365059e-17)
        p = horner(p, x * x, -4.579606602108937e-14)
        p = horner(p, x * x, 6.588066897225684e-12)
        p = horner(p, x * x, -4.3348338780635133e-10)
        p = horner(p, x * x, -6.037810501537782e-09)
        p = horner(p, x * x, 5.00751986669601e-06)
        p = horner(p, x * x, -0.000538163345225366)
        odd = affine(x * x, 3.655508588652777e-21, -1.0465264227076448e-19)
        odd = horner(odd, x * x, -3.8002549472990075e-17)
        odd = horner(odd, x * x, 5.224868261609697e-15)
        odd = horner(odd, x * x, -2.2059009599688005e-13)
        odd = horner(odd, x * x, -2.658112172218455e-11)
        odd = horner(odd, x * x, 5.7552662341885135e-09)
        odd = horner(odd, x * x, -4.795130762146496e-07)
        odd = horner(odd, x * x, -3.087321131696233e-06)
        p = mul_add(odd, x, p)
        p = horner(p, x, 0.008765552348821991)
        p = horner(p, x, -0.09097057372689528)
    return p
