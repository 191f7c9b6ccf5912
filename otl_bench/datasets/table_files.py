"""The upstream files of the tabular data sets: their URLs, and the SHA-256 of each member that is used."""

from otl_bench.datasets.pinned import PinnedFiles

_UCI = "https://archive.ics.uci.edu/static/public"
_GITHUB = "https://raw.githubusercontent.com"
_MULTIFLOW = f"{_GITHUB}/scikit-multiflow/streaming-datasets/f1eb9f068c3450233721c3beac6fb0e880e9e7d7"
_MARLINE = f"{_GITHUB}/nino2222/MARLINE/b243a44065023b54f74ee82b3b81276d42257464/DataSets/Real"
_COVERTYPE = f"{_GITHUB}/zhzhussupovkz/forest-cover-type-prediction/88fbe9854b53ae903ddbc5619963d8493a25e50e"
_WISDM = f"{_GITHUB}/bhumeshchopda/WISDM_Challenge/049c8f5bd3f8f0230561ca09bc7e4a480e75ecd2"
_DEFECTS = f"{_GITHUB}/klainfo/DefectData/e65993d4bf3de34960a80cf1cc98c07224608789/inst/extdata/terapromise/ck"

# Each URL, with the checksums of its members.
_CHECKSUMS = {
    "heart": {
        f"{_UCI}/45/heart+disease.zip": {
            "processed.cleveland.data": "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
            "processed.hungarian.data": "d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796",
            "processed.switzerland.data": "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314",
            "processed.va.data": "e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f",
        },
    },
    "wine": {
        f"{_UCI}/186/wine+quality.zip": {
            "winequality-red.csv": "4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
            "winequality-white.csv": "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
        },
    },
    "adult": {
        f"{_UCI}/2/adult.zip": {
            "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
        },
    },
    "diabetes": {
        f"{_UCI}/296/diabetes+130-us+hospitals+for+years+1999-2008.zip": {
            "diabetic_data.csv": "0689e7ec031237dc63031b938805c48377748761a3b26acab621567afa24df97",
        },
    },
    "bank": {
        f"{_UCI}/222/bank+marketing.zip": {
            "bank-additional-full.csv": "74adfc578bf77a7ff4bb1ba4a9f8709d9e3c6907342959c2c8416847e0afb4d8",
        },
    },
    "electricity": {
        f"{_MULTIFLOW}/elec.csv": {
            "elec.csv": "cdf901433885f29eca6911f70c0eeafb50d90596c879c30c5b99f5a2e8e734ff",
        },
    },
    "occupancy": {
        f"{_UCI}/357/occupancy+detection.zip": {
            "datatest.txt": "1b92c7c1b2838963464fa891a610cf3c5db4becb7189189b29b330107a584c7f",
            "datatest2.txt": "d026d1bd5aeccd4aff4f3b3710d48e40613bd5fc370db7e61bbdcaa50d985095",
            "datatraining.txt": "b2c4d0ce2b9e4e453c476f7125ef31aeec2d1f5c7f5572d0e80de3df6521ab56",
        },
    },
    "bike": {
        f"{_MARLINE}/DCholiday.arff": {
            "DCholiday.arff": "fea640dd085459aa4a079d22537d5641363478315516db170230d91113457451",
        },
        f"{_MARLINE}/DCweekend.arff": {
            "DCweekend.arff": "4dafd5f7b94b5752ab31b706c23a141cf2efd430bd9a4be1c543d7aa1385fcff",
        },
        f"{_MARLINE}/holiday.arff": {
            "holiday.arff": "f9734b93ea81a2c992bd21c7244e54098c977d097bb4bd78cf0bcd525cc04b96",
        },
        f"{_MARLINE}/weekend.arff": {
            "weekend.arff": "7f7615a4a8c204e7cdc5106c31b1d0fcdfb8fffdab9d9fabde8b2d79d453ebde",
        },
    },
    "activity": {
        f"{_UCI}/427/activity+recognition+with+healthy+older+people+using+a+batteryless+wearable+sensor.zip": {
            "d1p01M": "cedb8d3b6fa4eaad479bdce29fef67c9b4d7e6ca77afd3da98d1c744374ef219",
            "d1p02M": "38692309264f12b4ec00e5de428128745a7ae093163ae1339aea7e17dad481ec",
            "d1p03M": "20ca092c229925562222e4521e85801f7634fde43603e9ef770227a6ccd696ad",
            "d1p04M": "59313f49ef86ea949a48b2fbdd42fdb6130a460502095b40a2fce64b7c87b69e",
            "d1p05M": "f7f0b3f0d7cde4a367963fffb394343978e01b42b5719af88a101a23a4a6f748",
            "d1p06M": "bf856da2f2621901500201a221ea4901a2611a79f0aedb136315faf1c5e950a8",
            "d1p07M": "3f5f85a69ed6de146db8628acd8e24929ff5125609b516c6eadbd74cec46243f",
            "d1p08F": "3805a3bef41ede090189a934d9a6f9eb4ac3cafdcd2f0617f3e493e4441beac1",
            "d1p09F": "f559f0dfe86f14e48f89d7ff2a6de995cac5921dc7a5b263b6544e9e66020fb4",
            "d1p10F": "ca6967ae43d9377484ede2e4eb5cc0b9993257e8c9f67d5e50da61ca248c0f99",
            "d1p11F": "96a0a9caedd491a5cd6e1a138ea3fd8f4793cbb86aca5ca91d84adefd7c1d38b",
            "d1p12F": "298c1897d1e27414497233ddf8b66910bd0fa4aef6afdc61416c874225517495",
            "d1p13F": "b550e099088509c870e87c974aae54dc0b69e03ddd64620a506010641bf1b1fc",
            "d1p14F": "c93abd86e69f2982a2cead9574a15c37fe2878c93962dcee723e2282e77de6b5",
            "d1p15F": "f70259f9f58b2a255e1e09bc79d607d5a316831621406c99d90448c698afd762",
            "d1p16F": "87fc5948714b0bdbe02e0dfd84a08b64fa6c4687c30449c897422e1b233359d7",
            "d1p17F": "46a1ab360fc6d24545f0b6991a6a0de4f4c0bda921cdcd9469bb9157ac1e5842",
            "d1p18F": "6d425509122a9482acbd5233c1316ca5295267aebac3f1940ae017664ce593e2",
            "d1p19F": "7649ffc6a395067fdb1968aec835ed4f0646937a53326c508566c80f2be34bcf",
            "d1p20F": "353fd56221dedb51215244e086e0892ca0479785002c937f338464945b508a9d",
            "d1p21F": "ba34736ddca9265bb84dffdb292355948f56ddb1192277a7e7ce0a85b026cbfa",
            "d1p22F": "4d3742480ffd61cd5a58c3ad5e352a379e2b79f19605b757a55a2076e0e014e7",
            "d1p23F": "4db9cf309cada49c6cc9b99f925812376d04abe6054b0800f66c8a05be51d11f",
            "d1p24F": "b0c1d34550ff0b160f9ee427f9802954a3ba9c8b692928f4bd3a63ec3c5e76a3",
            "d2p05F": "3f8eded06d3e237c55fcf2f225dd08b1760928944d7ef342a6f33c8a9534b72c",
            "d2p06F": "77e4d91a870dfc41d0a00102942476fa5e6a878bfb3dcb6a0c0363bcd01e2f49",
            "d2p07F": "64ef802ab03d3e2352f9e5ecdd4c18080b169ea936312897cec2fb9aaff3dc50",
            "d2p08F": "fcd3100d1504f30ae7cdbe496fda9a4e5e0c50f171418927199e64691e285210",
            "d2p09F": "42fd50fde9644629452755b0abe9294644c62073f424305233e03479b4d1ae53",
            "d2p10F": "78a574b51b951d116052d81434e290f0da33d4218ed5c36f87db4edfade4e107",
            "d2p11F": "f620cd5b34fa1e9ce2b6719b81a875aaf369d7b53b97fe1d2b44f2795041c6ae",
            "d2p12F": "25a3f67ab48f48297caa04b760663b2403f7dca23e545c4ef108549e007b3331",
            "d2p13F": "7d0136721892a24a1cbfee8fd84d974399f05c6ae0eb40def5b6c85c13b9c938",
            "d2p14F": "aac670402e4999fb72729474a9a82e2a4cb532fd323595d793b747abe19260cf",
        },
    },
    "covertype": {
        f"{_COVERTYPE}/train.csv.zip": {
            "train.csv": "45d9949029e81059332efa1dcb22af082f7ad344859984b5dc761d1f328d88f5",
        },
    },
    "wisdm": {
        f"{_WISDM}/WISDM_ar_v1.1_transformed.arff": {
            "WISDM_ar_v1.1_transformed.arff": "8cb3fbbad6398ac4b817cc7b98f387efa89ac24b26d1270a5e7a1049a8f9c31a",
        },
    },
    "defects": {
        f"{_DEFECTS}/ant-1.7.csv": {"ant-1.7.csv": "1826b8e008654bddc9776247784200b9e431aa4ef4d70ef8b751d9a625f098f8"},
        f"{_DEFECTS}/camel-1.6.csv": {
            "camel-1.6.csv": "358ef9bb9a0ddf091100b7dec838b92821bb13ae967670c6bd47f8da6dff5138"
        },
        f"{_DEFECTS}/jedit-4.2.csv": {
            "jedit-4.2.csv": "501b6bd61accd7eb3eafeb322f28d5c8cef86465e4e0aca7256ca56ffbac8bc2"
        },
        f"{_DEFECTS}/xalan-2.6.csv": {
            "xalan-2.6.csv": "80a68d57db0552b9d1e26e1dc86c1405de418438c62447d21803d9edf43c1dcd"
        },
        f"{_DEFECTS}/poi-3.0.csv": {"poi-3.0.csv": "ef54d99385374fb5999f13fb27e7afdacf1971b0a2b856966c390426e75807af"},
    },
    "dc-bike": {
        f"{_UCI}/275/bike+sharing+dataset.zip": {
            "hour.csv": "e03de4ee4ef4dc376ac6e04bf829673c6269e8eba5c60fa121640fa2f829504f",
        },
    },
    "seoul-bike": {
        f"{_UCI}/560/seoul+bike+sharing+demand.zip": {
            "SeoulBikeData.csv": "373339b71a8935d69e9af0abf26a70744632119862eeb3919efb389a7b749c60",
        },
    },
    "turbine": {
        f"{_UCI}/551/gas+turbine+co+and+nox+emission+data+set.zip": {
            "gt_2011.csv": "d87ceef9aa59533cc7d924d10de241b1b06ecd11f9b26bab59191ea0f8a76b9a",
            "gt_2012.csv": "be54b9d0e1a7de40c55d32fa489e75de892b000c066b5a09f09a19124ee29100",
            "gt_2013.csv": "13c437bb440ec2045bd12057e6654c41dd4107a661eac16ba2e878e897a08f9e",
            "gt_2014.csv": "c2a03c92c9c3207aad0c6be7de8d9b5b4bfa4720ad0efb2c1f21b6cec4d3f3fa",
            "gt_2015.csv": "9b08f35fde0d4b138232a605db4093c2b8bf9d6757e6f1fbd9534ad616c13591",
        },
    },
    "beijing": {
        f"{_UCI}/501/beijing+multi+site+air+quality+data.zip": {
            "PRSA_Data_Dongsi_20130301-20170228.csv": (
                "9c0020214425e5ee2a64d42f97a1f632e1d8f6b53ad50edd85a686cc7999f27e"
            ),
            "PRSA_Data_Gucheng_20130301-20170228.csv": (
                "10ae48801ea55869fee56a48b885fb1127859c130551888d71673f34216ba951"
            ),
            "PRSA_Data_Huairou_20130301-20170228.csv": (
                "812dcbe848b3ba2c2d25731064797bff803c46eb0c602156a1fa044df136dc26"
            ),
            "PRSA_Data_Shunyi_20130301-20170228.csv": (
                "520b59e4ead3b0cfe7f1ed673e30275de8441e999db6f413d5172d2277b8c15a"
            ),
        },
    },
    "student": {
        f"{_UCI}/320/student+performance.zip": {
            "student-mat.csv": "e47f9ee225e1ee6e69b7564e6dac7123e80b8486677fe111f351964cef5dec80",
            "student-por.csv": "a7594a11d7771c0efe1a740824e0e833da9c4cad07c39a9766a874575563fb3f",
        },
    },
    "abalone": {
        f"{_GITHUB}/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f/abalone.csv": {
            "abalone.csv": "eb2de13be807e9bb9ec4128b9c89b98ab23d7739121cfd17b7dde69b46ba7bf6",
        },
    },
    "housing": {
        f"{_GITHUB}/ageron/data/2ea73147454d2ff8c8a933913be4606f05b352ca/housing/housing.csv": {
            "housing.csv": "2364609dc48bec7df3ba9dbb7041478e704ecddcee70ef1827ec3fc49d22c0cc",
        },
    },
}

TABLE_FILES = {
    name: [PinnedFiles(name, (url,), checksums) for url, checksums in downloads.items()]
    for name, downloads in _CHECKSUMS.items()
}
TABLE_FILES["wine-score"] = TABLE_FILES["wine"]
