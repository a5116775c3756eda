databasePassword: ENC[AES256_GCM,data:fJn1SgkFh8yRbQ1C6+i/DMDFcIbr,iv:q4Nkg2jzNFAQzfotiaa7e+pf2Gb3IPLB/CbOzblWq9c=,tag:rfeVpHwA0kjrpLLtKbCHJg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBWV0x3QmUvWFErR1RTNzNS
            Z09QM3ppMUlVMFYwUDFPZXB4QVcxTU9GNFc4CjdiYk01LzVNZ1lYQUlLUXVxdis3
            MEpOMjJIc0ExbGYxdTZGVEZleUdDWHMKLS0tIDNzc0lDU0V2MUdhWXU0WFFrekJ2
            R0owZUJIcGlPZlVOZ1VaSzdMdmRHbUkKG2hi5SELAHa/V6N1V5zQGBn5Z6ARqL2y
            zclsmZSqwgPoKms5NXgGIry/tS5N+xtIHXBt56zreS5vU1cXE6CRCg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age13rg7x6v8lqtrcxrpmru8xafanefg49ha8lttleekt5p5ndearcmq5rqs42
    lastmodified: "2026-12-26T01:48:11Z"
    mac: ENC[AES256_GCM,data:jMQVSX/34HvKFEPxkR3XdSe1ZjmkhOQKVZy93Q/d9SYfAk0mZ2c5IZOl7y3e8EPRtkliFe5H9xEIt6+drEug5bgSB63baIqvmgDLL1pbKUg2w3TyIA0z+9J3XDnqnpGq5qLMDRzNa2wU1ZRS85NajdkXjg7Qi0LvDMx04/yViI0=,iv:xmGHHXcogiHWPDXAD4jv45M7BC2E1Q3Br7uWEthDVyU=,tag:O7vfg8MQLhNznliJdX+xQA==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
