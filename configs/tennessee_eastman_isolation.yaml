# The simulated Tennessee Eastman plant (Downs and Vogel, 1993): normal operation and 21 faults.
# These are the training files of Chiang, Russell and Braatz (2001). data/README.md says where to get them.
kind: isolation
dataset:
  normal: 0
  ordered: true
  path:
    - {path: ../data/tennessee_eastman/d00.dat.gz, label: 0, transpose: true}
    - {path: ../data/tennessee_eastman/d01.dat.gz, label: 1}
    - {path: ../data/tennessee_eastman/d02.dat.gz, label: 2}
    - {path: ../data/tennessee_eastman/d03.dat.gz, label: 3}
    - {path: ../data/tennessee_eastman/d04.dat.gz, label: 4}
    - {path: ../data/tennessee_eastman/d05.dat.gz, label: 5}
    - {path: ../data/tennessee_eastman/d06.dat.gz, label: 6}
    - {path: ../data/tennessee_eastman/d07.dat.gz, label: 7}
    - {path: ../data/tennessee_eastman/d08.dat.gz, label: 8}
    - {path: ../data/tennessee_eastman/d09.dat.gz, label: 9}
    - {path: ../data/tennessee_eastman/d10.dat.gz, label: 10}
    - {path: ../data/tennessee_eastman/d11.dat.gz, label: 11}
    - {path: ../data/tennessee_eastman/d12.dat.gz, label: 12}
    - {path: ../data/tennessee_eastman/d13.dat.gz, label: 13}
    - {path: ../data/tennessee_eastman/d14.dat.gz, label: 14}
    - {path: ../data/tennessee_eastman/d15.dat.gz, label: 15}
    - {path: ../data/tennessee_eastman/d16.dat.gz, label: 16}
    - {path: ../data/tennessee_eastman/d17.dat.gz, label: 17}
    - {path: ../data/tennessee_eastman/d18.dat.gz, label: 18}
    - {path: ../data/tennessee_eastman/d19.dat.gz, label: 19}
    - {path: ../data/tennessee_eastman/d20.dat.gz, label: 20}
    - {path: ../data/tennessee_eastman/d21.dat.gz, label: 21}
